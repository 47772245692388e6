! What translated host code calls. runtime.cpp does the work.
module wsf_types
  use iso_c_binding
  implicit none
  type, bind(c) :: dim3
    integer(c_int) :: x, y, z
  end type
  type, bind(c) :: wsf_shape
    integer(c_long_long) :: x, y, z
  end type
end module

module wsf_support
  use wsf_types
  implicit none
  private
  public :: wsf_any, wsf_shape, wsf_shape_of, wsf_long, wsf_kernel, wsf_attach, wsf_bind_view, wsf_fetch, wsf_send
  public :: wsf_fetch_whole, wsf_send_whole, wsf_configure, wsf_pass_value, wsf_pass_address, wsf_pass_view
  public :: wsf_pass_totals, wsf_pass_loop, wsf_launch, wsf_collect, wsf_wait

  ! A `*` between chevrons.
  integer(8), parameter :: wsf_any = -huge(0_8)

  interface wsf_shape_of
    module procedure shape_of_2, shape_of_4, shape_of_8, shape_of_dim3
  end interface

  interface
    integer(c_long_long) function wsf_long(number) bind(c)
      import
      type(*), intent(in) :: number(..)
    end function
    type(c_ptr) function wsf_kernel(number) bind(c)
      import
      integer(c_int), value :: number
    end function
    subroutine wsf_attach(data, flags, symbol) bind(c)
      import
      type(*), target :: data(..)
      integer(c_int), value :: flags, symbol
    end subroutine
    subroutine wsf_bind_view(data, lower, symbol) bind(c)
      import
      type(*), target :: data(..)
      integer(c_long_long), intent(in) :: lower(*)
      integer(c_int), value :: symbol
    end subroutine
    subroutine wsf_configure(grid, threads, bytes, stream) bind(c)
      import
      type(wsf_shape), intent(in) :: grid, threads
      integer(c_long_long), value :: bytes, stream
    end subroutine
    subroutine wsf_pass_view(data, lower) bind(c)
      import
      type(*), target :: data(..)
      integer(c_long_long), intent(in), optional :: lower(*)
    end subroutine
    subroutine wsf_pass_loop(first, last, step) bind(c)
      import
      integer(c_long_long), value :: first, last, step
    end subroutine
    subroutine start_kernel(number, cooperative) bind(c, name='wsf_start_kernel')
      import
      integer(c_int), value :: number, cooperative
    end subroutine
    subroutine wsf_collect(total, operation, real_parts) bind(c)
      import
      type(*), target :: total(..)
      integer(c_int), value :: operation, real_parts
    end subroutine
    ! With `procedure(interface)`, gfortran 12 builds a descriptor only for the first call.
#define ON_DATA(name) subroutine name(data) bind(c); type(*), target :: data(..); end subroutine
    ON_DATA(wsf_wait)
    ON_DATA(wsf_fetch)
    ON_DATA(wsf_send)
    ON_DATA(wsf_fetch_whole)
    ON_DATA(wsf_send_whole)
    ON_DATA(wsf_pass_value)
    ON_DATA(wsf_pass_address)
    ON_DATA(wsf_pass_totals)
  end interface

contains
  subroutine wsf_launch(number, cooperative)
    use iso_fortran_env, only: output_unit
    integer, value :: number, cooperative
    integer :: ignored
    ! What the kernel prints must come after what the host has printed.
    flush (output_unit, iostat=ignored)
    call start_kernel(number, cooperative)
  end subroutine

  type(wsf_shape) function shape_of_2(count)
    integer(2), intent(in) :: count
    shape_of_2 = wsf_shape(count, 1, 1)
  end function

  type(wsf_shape) function shape_of_4(count)
    integer(4), intent(in) :: count
    shape_of_4 = wsf_shape(count, 1, 1)
  end function

  type(wsf_shape) function shape_of_8(count)
    integer(8), intent(in) :: count
    shape_of_8 = wsf_shape(count, 1, 1)
  end function

  type(wsf_shape) function shape_of_dim3(sizes)
    type(dim3), intent(in) :: sizes
    shape_of_dim3 = wsf_shape(sizes%x, sizes%y, sizes%z)
  end function
end module
