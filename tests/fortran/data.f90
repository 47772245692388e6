! A module in a file of its own, which is plain Fortran without its sentinels.
module data
  implicit none
  private
  public :: n, table, counter, field, mesh, cloud, scaled
  integer, parameter :: n = 100
  real :: table(0:2) = [1.0, 10.0, 100.0]
  integer :: counter
  real(8), allocatable :: field(:, :)
  !@cuf attributes(constant) :: table
  !@cuf attributes(device) :: counter, field
  type mesh
    integer :: cells
    real, allocatable &
      !@cuf , device &
      :: density(:)
  end type
  type cloud
    integer, allocatable &
      !@cuf , managed &
      :: drops(:)
  end type
contains
  !@cuf attributes(device) &
  real function scaled(i)
    integer, intent(in) :: i
    scaled = i * table(mod(i, 3))
  end function
end module
